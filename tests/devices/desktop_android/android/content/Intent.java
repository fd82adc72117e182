package android.content;

public class Intent {
    public String getStringExtra(String name) { return "micbench-desktop"; }
}
