package android.media;

import desktop.Handset;
import java.util.Arrays;

public final class AudioDeviceInfo {
    static final AudioDeviceInfo OWN = new AudioDeviceInfo(), HEADSET = new AudioDeviceInfo();
    private static final int TYPE_WIRED_HEADSET = 3, TYPE_BUILTIN_MIC = 15;

    public int getType() { return this == OWN ? TYPE_BUILTIN_MIC : TYPE_WIRED_HEADSET; }

    public int[] getChannelCounts() {
        return Arrays.stream(Handset.STATE.get("channel_counts").split(",")).mapToInt(Integer::parseInt).toArray();
    }
}
