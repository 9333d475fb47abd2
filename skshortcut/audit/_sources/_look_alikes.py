"""The yardstick for near-copies, among images and among embeddings.

How well two samples must agree depends on what they show: two digits may be more alike than an
X-ray and its own JPEG. So, as in Lowe's (2004) ratio test, a pair is compared with a *look-alike*:
a sample that resembles one of the two, and is no copy. Near-copies agree many times better.
"""

# Each sample is compared with this many of its nearest neighbours.
N_NEIGHBOURS = 20

# Its look-alike is the tenth of them, counted from 0 here, so that up to nine may be copies.
LOOK_ALIKE_RANK = 9
