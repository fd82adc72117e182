package android.media;

import desktop.Handset;

public class AudioManager {
    public String getProperty(String name) { return Handset.has("unprocessed") ? "true" : null; }

    public AudioDeviceInfo[] getDevices(int flags) {
        AudioDeviceInfo own = AudioDeviceInfo.OWN;
        return Handset.has("headset") ? new AudioDeviceInfo[] {AudioDeviceInfo.HEADSET, own} : new AudioDeviceInfo[] {own};
    }
}
