package android.media.audiofx;

public class AcousticEchoCanceler extends AudioEffect {
    public static AcousticEchoCanceler create(int session) { return null; }
}
