"""The simulated room: sound from the two speakers to each microphone."""
