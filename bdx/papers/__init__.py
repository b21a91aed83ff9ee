"""The published experiments. `reproduce` runs one, and `paper` says what each is made of.

Each paper has a module with its data, its protocol, its rivals, and its tables and pictures.
The jobs, the scoring, the averages and the writing of tables are those of `bdx.bench`.
A rival is a model that a paper compares its method with. Flags and result.json call it a baseline.
"""
