"""PGcGAN: generating and classifying pathological gait, on Kinect skeletons."""
