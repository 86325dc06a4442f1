"""What every layer uses: arrays, files, tables, names, regions and progress."""
