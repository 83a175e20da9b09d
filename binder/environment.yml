# The root environment.yml without its pip section: Binder has no GPU, and postBuild installs the project.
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
