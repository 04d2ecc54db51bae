package adoption

var ErrChanged = errChanged
