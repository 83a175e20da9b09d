def upfirdn_rows(tap, x):
    return tap * x
