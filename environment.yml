# conda env create -f environment.yml && conda activate relnb && relnb tour
name: relnb
channels:
  - conda-forge
dependencies:
  - python>=3.11,<3.14
  - altair>=6.0
  - anywidget>=0.11
  - charset-normalizer>=3.4
  - defusedxml>=0.7.1
  - filelock>=3.20
  - httpx>=0.28.1
  - ipywidgets>=8.1.9
  - jinja2>=3.1.6
  - jupyterlab>=4.6
  - msgspec>=0.20
  - nbval>=0.11
  - numpy>=2.2
  - openpyxl>=3.1.5
  - pandas>=3.0
  - platformdirs>=4.3
  - polars>=1.44.2
  - pyarrow>=22
  - pytest
  - pyyaml>=6.0.2
  - requests-cache>=1.3.1
  - sqlalchemy>=2.0.44
  - tomlkit>=0.13.3
  - vl-convert-python>=1.9
  - pip
  - pip:
      # relnb itself, and with it the few dependencies that conda-forge lacks.
      - .
