# The paper's chain, in which a phase lasts until every task so far is at its bar.
out: ../results/chain4
seeds: [7, 8, 9]
arms:
  dream_rehearsal: [dream_rehearsal]
