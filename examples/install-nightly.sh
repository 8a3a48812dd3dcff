#!/bin/bash
# A set-up step for a standing agent: installs the torch and ROCm that a cell wants, from an index
# of TheRock's wheels. NIGHTLY_INDEX is the address that has a folder for each GPU family.
set -euo pipefail

# "2.10" stands for any 2.10, as it does in a matrix.
requirement() {
  if [[ -z $2 ]]; then
    echo "$1"
  elif [[ $2 =~ ^[0-9.]+$ ]]; then
    echo "$1==$2.*"
  else
    echo "$1==$2"
  fi
}

venv=${TORCHDOG_PYTHON%/bin/python}
if [[ ! -x $TORCHDOG_PYTHON || $("$TORCHDOG_PYTHON" -V) != "Python $TORCHDOG_WANT_PYTHON"* ]]; then
  "python${TORCHDOG_WANT_PYTHON:-3}" -m venv --clear "$venv"
  "$TORCHDOG_PYTHON" -m pip install pytest
fi
# Each torch depends on one ROCm, so asking for both makes pip find the build that fits.
"$TORCHDOG_PYTHON" -m pip install --upgrade --pre --index-url "$NIGHTLY_INDEX/$TORCHDOG_FAMILY/" \
  "$(requirement torch "$TORCHDOG_WANT_TORCH")" "$(requirement rocm "$TORCHDOG_WANT_ROCM")"
