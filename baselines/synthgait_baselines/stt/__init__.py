"""STT, the spatio-temporal transformer of Le and Pham, on 2D joints."""
