# naive_continual, plus prediction error as a bonus.
kind: method
include: [naive_continual]
method: curiosity
exploration: Curiosity
