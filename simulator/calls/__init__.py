"""What both providers do with a call, whatever its wire format."""
