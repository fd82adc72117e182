package android.media.audiofx;

public class NoiseSuppressor extends AudioEffect {
    public static NoiseSuppressor create(int session) { return new NoiseSuppressor(); }
}
