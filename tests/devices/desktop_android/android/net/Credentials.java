package android.net;

public class Credentials {
    int uid;

    public int getUid() { return uid; }
}
