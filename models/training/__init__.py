"""Training and ONNX export. Needs the `train` extra; nothing else in colourtag imports from here."""
