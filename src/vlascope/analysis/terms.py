"""What the geometry's analyses and its figures share, so that drawing need not import the statistics."""

AXES = ["pc1", "pc2", "pc3"]  # the columns of a manifold's tables
JOINED = 0.25  # the bridge between two Gaussian clusters that lie four standard deviations apart
