# The root environment.yml without its pip section: postBuild installs the project and CuPy.
name: labkit
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - ipywidgets
  - jupyterlab
  - matplotlib-base
  - nbval
  - numpy>=2
  - pip
