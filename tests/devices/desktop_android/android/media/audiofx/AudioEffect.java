package android.media.audiofx;

import desktop.Handset;

public class AudioEffect {
    private boolean enabled = true;

    public int setEnabled(boolean wanted) { enabled = wanted || Handset.has("stubborn_effects"); return 0; }
    public boolean getEnabled() { return enabled; }
    public void release() {}
}
