# The dream-rehearsal paper's agent and method. It wants a GPU.
include: [full, paper_rehearsal]
