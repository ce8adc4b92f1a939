# chain8, and then eight more tasks of MiniGrid and BabyAI.
kind: benchmark
data:
  tasks:
    - MiniGrid-DoorKey-5x5-v0
    - MiniGrid-SimpleCrossingS9N1-v0
    - MiniGrid-LavaGapS5-v0
    - MiniGrid-MultiRoom-N2-S4-v0
    - MiniGrid-LavaCrossingS9N1-v0
    - MiniGrid-DistShift2-v0
    - MiniGrid-DoorKey-6x6-v0
    - MiniGrid-Unlock-v0
    - {id: BabyAI-OpenRedDoor-v0, bar: 0.6}
    - MiniGrid-Empty-Random-6x6-v0
    - MiniGrid-KeyCorridorS3R1-v0
    - {id: BabyAI-GoToObjS6-v1, bar: 0.6}
    - MiniGrid-LavaGapS7-v0
    - MiniGrid-RedBlueDoors-6x6-v0
    - {id: BabyAI-OneRoomS8-v0, bar: 0.6}
    - {id: BabyAI-GoToLocalS5N2-v0, bar: 0.6}
