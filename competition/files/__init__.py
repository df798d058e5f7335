"""Finding the files of a competition and reading them into tables of cells."""
