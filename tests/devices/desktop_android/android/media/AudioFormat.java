package android.media;

public class AudioFormat {
    int rateHz, channels, encoding;
    boolean byIndex;

    public static class Builder {
        private final AudioFormat format = new AudioFormat();

        public Builder setSampleRate(int rateHz) { format.rateHz = rateHz; return this; }
        public Builder setEncoding(int encoding) { format.encoding = encoding; return this; }
        public Builder setChannelMask(int mask) { format.channels = Integer.bitCount(mask); return this; }
        public Builder setChannelIndexMask(int mask) { format.byIndex = true; return setChannelMask(mask); }
        public AudioFormat build() { return format; }
    }
}
