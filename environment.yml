# The workbook with conda, mamba or micromamba. docs/learn/install.md has the commands.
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
  # CUDA comes from NVIDIA's wheels, which need no toolkit. The markers leave it out on macOS.
  - pip:
      - cupy-cuda13x>=14; python_version < '3.15' and (sys_platform == 'linux' or platform_machine == 'AMD64')
      - -c constraints.txt
      - -e .
