# The classes' own defaults, whatever the tasks' spaces. They learn grids on one CPU core.
kind: size
