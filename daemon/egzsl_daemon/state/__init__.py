"""What outlives the process: the state folder and the state topic."""
