# The default method without rehearsal.
kind: method
method: balanced_replay
rehearsal: null
