# conda env create -f environment.yml && conda activate relnb && relnb tour
name: relnb
channels:
  - conda-forge
dependencies:
  - python>=3.15
  - ipywidgets>=8.1.9
  - nbval>=0.11
  - openpyxl>=3.1.5
  - pytest
  - pip
  - pip:
      # relnb, with pandas, Polars, httpx, requests-cache, Altair and the rest of pyproject.toml.
      # It needs later releases of these than conda-forge has.
      - .[lab]
