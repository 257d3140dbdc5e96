"""What was taught: lessons, pictures, the commands that change them, and sharing."""
