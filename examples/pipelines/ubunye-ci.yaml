# Defaults for this project. pandas needs no Java; every task also runs with --backend spark.
backend: pandas
import_paths: [.]
