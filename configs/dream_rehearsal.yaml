# Dream rehearsal, from the best dream of two actors, on task-balanced replay. These are the defaults.
kind: method
method: dream_rehearsal
