package android.widget;

import android.content.Context;
import android.util.AttributeSet;
import android.view.View;

public class ProgressBar extends View {
    public ProgressBar(Context context, AttributeSet attributes, int style) {}
    public void setMax(int most) {}
    public void setProgress(int progress) { change(); }
}
