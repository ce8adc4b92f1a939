# Replay that keeps every row, and draws from every task alike. These are the defaults.
kind: method
method: balanced_replay
rehearsal: null
