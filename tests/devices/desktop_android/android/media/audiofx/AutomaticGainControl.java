package android.media.audiofx;

public class AutomaticGainControl extends AudioEffect {
    public static AutomaticGainControl create(int session) { return null; }
}
