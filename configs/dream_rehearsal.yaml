# Best-of-siblings dream rehearsal on task-balanced replay. These are the defaults.
kind: method
method: dream_rehearsal
