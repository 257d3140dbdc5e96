"""Methods with a frozen backbone and a closed-form head over additive statistics."""
