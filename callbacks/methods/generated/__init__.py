"""Generated rehearsal: a frozen agent makes up the old tasks' episodes, and teaches the actor."""
