"""Find a kind of beetle that the model never saw, and ask why. Run ``attrilens demo`` first."""

from pathlib import Path

import attrilens

folder = Path("attrilens-demo")
model = attrilens.train(folder / "labels.csv", images=folder / "images")
model.add_class("unicorn", has=["horn", "glowing", "long antennae", "pattern=spots"])

predictions = model.predict(folder / "test.csv", images=folder / "images")
unicorns = predictions[predictions["class"] == "unicorn"]
print(unicorns[["image", "class_probability", "tags"]])
print(model.explain(folder / "images" / unicorns["image"].iloc[0]))
