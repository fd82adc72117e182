package android.view;

import android.content.Context;
import android.content.res.Resources;

public class View {
    /** Holding this lock stands for being on the screen's thread. */
    public static final Object SCREEN = new Object();
    public static volatile int redraws;

    public interface OnClickListener {
        void onClick(View view);
    }

    protected static void change() {
        if (!Thread.holdsLock(SCREEN)) throw new IllegalStateException("a view was changed from the wrong thread");
    }

    public void setBackgroundColor(int colour) {
        change();
        redraws++;
    }

    public void setPadding(int left, int top, int right, int bottom) {}
    public Resources getResources() { return new Resources(); }
    public final Context getContext() { return new Context(); }
}
