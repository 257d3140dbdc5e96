"""Methods that train the backbone by gradient descent."""
