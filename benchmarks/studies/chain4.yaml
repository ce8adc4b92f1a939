# The paper's chain, in which a phase lasts until every task so far is at its bar.
out: ../results/chain4
seeds: [1, 2, 3]
arms:
  dream_rehearsal: [dream_rehearsal]
