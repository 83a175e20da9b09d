"""What `labkit lab` has each new kernel run, so that `%%exercise` works straight after a restart."""

import labkit  # noqa: F401
