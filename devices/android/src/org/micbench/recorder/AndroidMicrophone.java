package org.micbench.recorder;

import android.media.AudioDeviceInfo;
import android.media.AudioFormat;
import android.media.AudioManager;
import android.media.AudioRecord;
import android.media.MediaRecorder.AudioSource;
import android.media.audiofx.AcousticEchoCanceler;
import android.media.audiofx.AudioEffect;
import android.media.audiofx.AutomaticGainControl;
import android.media.audiofx.NoiseSuppressor;
import android.os.Build;
import java.util.ArrayList;
import java.util.List;
import org.micbench.recorder.core.Microphone;
import org.micbench.recorder.core.Problem;

/** The phone's own microphones, through AudioRecord: AAudio's low-latency path gives silence on some phones. */
final class AndroidMicrophone implements Microphone {
    private static final int[] RATES_HZ = {48000, 44100};
    private static final int BUFFER_SECONDS = 2, BYTES_PER_SAMPLE = 4;
    private static final int MAX_CHANNELS = 4;
    // The build's android.jar is API 23, so what came later goes by number or by reflection.
    private static final int UNPROCESSED = 9;
    private static final String HAS_UNPROCESSED = "android.media.property.SUPPORT_AUDIO_SOURCE_UNPROCESSED";
    private static final int ANDROID_9 = 28, ANDROID_10 = 29;

    private final AudioRecord record;
    private final List<AudioDeviceInfo> builtIn = new ArrayList<>();
    private final List<AudioEffect> effects = new ArrayList<>();
    private final StringBuilder settings = new StringBuilder();

    AndroidMicrophone(String source, AudioManager audio) throws Problem {
        int id = sourceId(source, audio);
        for (AudioDeviceInfo device : audio.getDevices(AudioManager.GET_DEVICES_INPUTS)) {
            if (isBuiltIn(device)) builtIn.add(device);
        }
        record = openRecord(id, mostChannels());
        // The other sources stand for what an ordinary app hears, so their processing stays as it is.
        boolean measuring = id == AudioSource.VOICE_RECOGNITION || id == UNPROCESSED;
        int session = record.getAudioSessionId();
        note("noise_suppressor", NoiseSuppressor.create(session), measuring);
        note("automatic_gain_control", AutomaticGainControl.create(session), measuring);
        note("echo_canceller", AcousticEchoCanceler.create(session), measuring);
        record.startRecording();
        if (record.getRecordingState() != AudioRecord.RECORDSTATE_RECORDING) {
            close();
            throw new Problem("microphone_taken");
        }
        try {
            leaveHeadset();
        } catch (Problem problem) {
            close();
            throw problem;
        }
    }

    @Override
    public int rateHz() {
        return record.getSampleRate();
    }

    @Override
    public int channels() {
        return record.getChannelCount();
    }

    @Override
    public String settings() {
        AudioDeviceInfo device = record.getRoutedDevice();
        return settings + (isBuiltIn(device) ? "input=built_in\n" : "") + capsules();
    }

    @Override
    public int read(float[] samples) throws Problem {
        int count = record.read(samples, 0, samples.length, AudioRecord.READ_BLOCKING);
        if (count < 0) throw new Problem("microphone_failed");
        if (isOnHeadset()) throw new Problem("headset");
        if (isSilent(samples, count) && isSilencedBySystem()) throw new Problem("microphone_taken");
        return count;
    }

    @Override
    public void close() {
        for (AudioEffect effect : effects) effect.release();
        record.release();
    }

    private static int sourceId(String source, AudioManager audio) throws Problem {
        if (source.equals("mic")) return AudioSource.MIC;
        if (source.equals("camcorder")) return AudioSource.CAMCORDER;
        if (source.equals("voice_recognition")) return AudioSource.VOICE_RECOGNITION;
        if (source.equals("voice_communication")) return AudioSource.VOICE_COMMUNICATION;
        // Where it is not declared, Android would quietly record from another source.
        if (source.equals("unprocessed") && "true".equals(audio.getProperty(HAS_UNPROCESSED))) return UNPROCESSED;
        throw new Problem("unsupported_source");
    }

    private int mostChannels() {
        int most = 2; // A device that lists no counts takes any.
        for (AudioDeviceInfo device : builtIn) {
            for (int count : device.getChannelCounts()) most = Math.max(most, count);
        }
        return Math.min(most, MAX_CHANNELS);
    }

    /** Channels that have no microphone come as zeros or as copies, which the host drops. */
    private static AudioRecord openRecord(int source, int mostChannels) throws Problem {
        for (int rateHz : RATES_HZ) {
            for (int channels = mostChannels; channels > 0; channels--) {
                AudioFormat.Builder format = new AudioFormat.Builder()
                        .setSampleRate(rateHz).setEncoding(AudioFormat.ENCODING_PCM_FLOAT);
                if (channels > 2) format.setChannelIndexMask((1 << channels) - 1);
                else format.setChannelMask(channels == 2 ? AudioFormat.CHANNEL_IN_STEREO : AudioFormat.CHANNEL_IN_MONO);
                try {
                    return new AudioRecord.Builder().setAudioSource(source).setAudioFormat(format.build())
                            .setBufferSizeInBytes(BYTES_PER_SAMPLE * channels * rateHz * BUFFER_SECONDS).build();
                } catch (UnsupportedOperationException refused) {
                    continue; // With fewer channels, and then at the other rate.
                }
            }
        }
        throw new Problem("microphone_failed");
    }

    private static boolean isBuiltIn(AudioDeviceInfo device) {
        return device != null && device.getType() == AudioDeviceInfo.TYPE_BUILTIN_MIC;
    }

    private boolean isOnHeadset() {
        AudioDeviceInfo device = record.getRoutedDevice();
        return device != null && !isBuiltIn(device);
    }

    /** Android prefers a headset. With none, the choice among the phone's microphones is left to the source. */
    private void leaveHeadset() throws Problem {
        if (!isOnHeadset()) return;
        record.stop();
        if (builtIn.isEmpty() || !record.setPreferredDevice(builtIn.get(0))) throw new Problem("headset");
        record.startRecording();
        if (isOnHeadset()) throw new Problem("headset");
    }

    /** Where the microphones in use are, such as "bottom" and "back". */
    private String capsules() {
        if (Build.VERSION.SDK_INT < ANDROID_9) return "";
        try {
            StringBuilder line = new StringBuilder("capsules=");
            String separator = "";
            for (Object capsule : (List<?>) call(record, "getActiveMicrophones")) {
                line.append(separator).append(call(capsule, "getAddress"));
                separator = ",";
            }
            return line.append('\n').toString();
        } catch (ReflectiveOperationException unavailable) {
            return "";
        }
    }

    private void note(String name, AudioEffect effect, boolean switchOff) {
        String state = "absent";
        if (effect != null) {
            effects.add(effect);
            if (switchOff) effect.setEnabled(false);
            state = effect.getEnabled() ? "on" : "off";
        }
        settings.append(name).append('=').append(state).append('\n');
    }

    private static boolean isSilent(float[] samples, int count) {
        for (int i = 0; i < count; i++) if (samples[i] != 0) return false;
        return true;
    }

    /** From Android 10, an app that loses the microphone gets zeros and no error. */
    private boolean isSilencedBySystem() {
        if (Build.VERSION.SDK_INT < ANDROID_10) return false;
        try {
            Object active = call(record, "getActiveRecordingConfiguration");
            return active != null && (Boolean) call(active, "isClientSilenced");
        } catch (ReflectiveOperationException unavailable) {
            return false; // The host still finds the zeros.
        }
    }

    private static Object call(Object target, String method) throws ReflectiveOperationException {
        return target.getClass().getMethod(method).invoke(target);
    }
}
