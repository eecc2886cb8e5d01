train: images/train
val: images/val
names:
  0: balloon
  1: house
  2: sailboat
  3: tree
