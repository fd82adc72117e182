package org.micbench.recorder.core;

/** What a session needs from the phone. Problems are the words listed in docs/phones.md. */
public interface Phone {
    /** Why the phone must not record just now, or null. */
    String obstacle();

    Microphone open(String source) throws Problem;

    /** The microphone is open, and its sound goes nowhere. */
    void showMicrophoneOn(float peak);

    void showRecording(long seconds, float peak);

    void showIdle();
}
