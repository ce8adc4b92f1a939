# balanced_replay, plus dream rehearsal from the best dream of two actors.
kind: method
method: dream_rehearsal
rehearsal: DreamRehearsal
