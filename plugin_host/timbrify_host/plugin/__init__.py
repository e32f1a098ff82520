"""The plugin: its C++ in `source/`, how it is built and installed, and the files that it plays."""
