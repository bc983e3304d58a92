# conda env create -f environment.yml && conda activate relnb && relnb tour
name: relnb
channels:
  - conda-forge
dependencies:
  - python>=3.15
  - pip
  - pip:
      # relnb, with ipywidgets, pandas, Polars, httpx, requests-cache, openpyxl and Altair.
      # conda-forge lacks these for Python 3.15, or in the releases that relnb needs.
      - .[lab]
      - nbval
      - pytest
