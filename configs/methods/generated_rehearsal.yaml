# No real row outlives its phase. A frozen copy of the agent generates the earlier tasks' episodes.
kind: method
method: generated_rehearsal
rehearsal: null
consolidation: GeneratedRehearsal
data:
  retention: CurrentPhase
