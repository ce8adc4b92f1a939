# A size that learns on one CPU core. These are the defaults.
kind: size
