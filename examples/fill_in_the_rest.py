"""Label a third of a sheet, and let the model fill in the rest. Run ``attrilens demo`` first."""

import pandas as pd

import attrilens

images = "attrilens-demo/images"
sheet = pd.read_csv("attrilens-demo/labels.csv")
sheet.iloc[len(sheet) // 3 :, 1:] = None

filled = attrilens.train(sheet, images=images).fill(sheet, images=images)
print("Check these first:")
print(filled.nsmallest(5, "model_confidence")[["image", "class", "model_confidence"]])
