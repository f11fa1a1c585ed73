"""DCT coding of int8 weights."""
