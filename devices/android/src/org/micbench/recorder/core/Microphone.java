package org.micbench.recorder.core;

/** A running capture of float samples, with the channels interleaved and full scale at 1. */
public interface Microphone {
    int rateHz();

    int channels();

    /** What the phone reports about this capture, as "key=value\n" lines. */
    String settings();

    /** Waits for whole frames, and returns how many samples it read. */
    int read(float[] samples) throws Problem;

    void close();
}
