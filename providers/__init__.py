"""One folder per outside party: signatures, translation, files and clients."""
