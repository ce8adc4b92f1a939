# balanced_replay, with Plan2Explore's bonus for finding a first reward.
kind: method
method: plan2explore
exploration: Plan2Explore
